// The SDK takes a stack trace for every promise, a third of the workflow thread's work. Its own two frames
// come first, so with this limit it maps none, and an error still names where it was thrown.
Error.stackTraceLimit = 2;
