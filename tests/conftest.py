import os

# The tests run side by side, and threads that compete for a core spend their time spinning.
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest_plugins = ["pretend_gpu.plugin"]
