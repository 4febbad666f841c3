# A worker starts the activities of its own runs without a round through the task queue.
system.enableActivityEagerExecution:
  - value: true
# The default of 20 adds up to 50 ms to each task of a run.
history.transferProcessorMaxPollRPS:
  - value: 1000
# The default of 1 s delays every retry and timeout by as much.
history.timerProcessorMaxTimeShift:
  - value: 100ms
frontend.enableServerVersionCheck:
  - value: false
