"""Only the C extension is declared here; all else is in pyproject.toml."""

import os
import sys
import sysconfig

from setuptools import setup

if hasattr(sys, "getandroidapilevel"):  # Android's loader finds Python's symbols only through an explicit link
    os.environ["LDFLAGS"] = f"{os.environ.get('LDFLAGS', '')} -lpython{sysconfig.get_config_var('LDVERSION')}"

setup(cffi_modules=["csrc/build.py:ffi"], options={"bdist_wheel": {"py_limited_api": "cp311"}})
