import signal

# A job that a script starts in the background ignores Ctrl-C, and some tests wait for one.
signal.signal(signal.SIGINT, signal.default_int_handler)
