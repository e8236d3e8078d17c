"""The arguments that several commands take."""

import argparse


def add_trust(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--trust", action="store_true", help="allow an estimator from outside scikit-learn"
    )


def add_reading_settings(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "words", nargs="*", metavar="dataset.KEY=VALUE", help="how to read FILE, if it is unclear"
    )
