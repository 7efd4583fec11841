"""Where the published data sets are. Their licences keep them out of this repository."""

import os
from pathlib import Path

FOLDER = Path(os.environ.get("BINOMIA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
MODELS = FOLDER.parent / "models"
ABSENT = "the published data sets aren't here; set BINOMIA_TEST_DATA to their folder"
