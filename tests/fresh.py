"""Runs code in a new Python process."""

import os
import subprocess
import sys
from pathlib import Path


def run_python(code, **environment):
    options = {"capture_output": True, "text": True, "cwd": Path(__file__).parent, "check": True}
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, **options)
