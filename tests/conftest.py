import gc

collect_ignore = ["left_out"]

# The libraries and thousands of collected tests stay in use, so look for garbage less often.
gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption(
        "--clean-install",
        action="store_true",
        help="also install the wheel in a new environment and build the whole book there",
    )
