# A worker starts the activities of its own runs without a round through the task queue.
system.enableActivityEagerExecution:
  - value: true
# The default of 20 adds up to 50 ms to each task of a run.
history.transferProcessorMaxPollRPS:
  - value: 1000
# The default of 1 s delays every retry and timeout by as much.
history.timerProcessorMaxTimeShift:
  - value: 100ms
# After several crashes within one workflow task, the server would wait up to ten minutes for the dead worker.
history.workflowTaskRetryMaxInterval:
  - value: 25s
frontend.enableServerVersionCheck:
  - value: false
