"""Usage: compare.py TOOLS FILE...  Fails unless irlint reads the same images from each file as cuobjdump does."""

import os
import sys
from pathlib import Path

sys.path.insert(0, sys.argv[1])
from cuda import dumped_images, read_images  # noqa: E402

for path in map(Path, sys.argv[2:]):
    expected, read = dumped_images(path, Path(os.environ["CUDA_ROOT"])), read_images(path)
    assert expected and expected == read, f"{path}: cuobjdump shows {expected}, and irlint {read}"
