"""The `distsom` command with slow blocks, each of which leaves a line in the file that TALLY names.

Workers import this module to unpickle a slow read. Passes count as long ones, and are saved after each wave.
"""

import os
import time

from distsom._data.layout import Layout
from distsom._data.table import Read


def slowly(tally, block):
    time.sleep(0.1)
    with open(tally, "a") as file:
        file.write(f"{block.start}\n")
    return block


def main():
    from distsom._cli import main
    from distsom._execution import blocks, tree
    from distsom._passes import journal

    read = Layout.read
    Layout.read = lambda *arguments: Read(slowly, os.environ["TALLY"], read(*arguments))
    blocks.Blocks.keep = lambda own: own  # As if the rows did not fit in memory.
    journal.SAVE_SECONDS, tree.WAVE_SECONDS = 0, 0
    main()
