"""Imported first by a sweep's fork server, so that Ctrl-C ends its slow imports silently."""

import signal

signal.signal(signal.SIGINT, signal.SIG_DFL)
