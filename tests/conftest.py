import os

os.environ["MPLBACKEND"] = "agg"


def pytest_addoption(parser):
    parser.addoption("--all-combinations", action="store_true", help="cross all the options")
