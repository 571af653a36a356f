"""Source text of user-defined methods."""

import re
from pathlib import Path

# `format` takes the statement to run in the fifth step.
FAULTY_METHOD_TEMPLATE = """
from sparsemesh import Method

class Faulty(Method):
    step_count = 0
    def receive(self, inbox):
        self.step_count += 1
        if self.step_count == 5:
            {}
"""


def read_documented_method():
    manual = (Path(__file__).parents[1] / "docs" / "own-method.md").read_text(encoding="utf-8")
    return re.search(r"```python title=my.py\n(.*?)```", manual, re.DOTALL)[1]
