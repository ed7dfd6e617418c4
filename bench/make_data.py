"""Makes the benchmark sets from Fashion-MNIST (Zalando Research, MIT licence).

    python3 bench/make_data.py IMAGES OUT

IMAGES is the folder of gzipped IDX files. Each set is written to OUT as NAME.ROWSxCOLS.f64:
column-major doubles, as R holds a matrix. PyTorch uses a GPU if there is one.
"""

import gzip
import sys
from pathlib import Path

import torch
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
IDX_HEADER = 16


def read_images(folder: Path) -> torch.Tensor:
    """All 70,000 images, training images first."""
    data = bytearray()
    for part in ("train", "t10k"):
        data += gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())[IDX_HEADER:]
    return torch.frombuffer(data, dtype=torch.uint8).to(DEVICE).float().reshape(-1, 28, 28)


def enlarge(images: torch.Tensor) -> torch.Tensor:
    return functional.interpolate(images[:, None], size=128, mode="bilinear").flatten(1)


def shift(images: torch.Tensor) -> torch.Tensor:
    """Each image moved by -2..2 columns and -1..1 rows, plus noise in [0, 1), shuffled."""
    padded = functional.pad(images, (2, 2, 1, 1))
    moves = [padded[:, y : y + 28, x : x + 28].flatten(1) for y in range(3) for x in range(5)]
    rows = torch.cat(moves)
    rows += torch.rand_like(rows)
    return rows[torch.randperm(len(rows), device=DEVICE)]


def principal_components(rows: torch.Tensor, count: int) -> torch.Tensor:
    centred = rows.double()
    centred -= centred.mean(0)
    axes = torch.linalg.eigh((centred.T @ centred).cpu()).eigenvectors
    return centred @ axes[:, -count:].flip(1).to(DEVICE)


def write(rows: torch.Tensor, name: str, folder: Path) -> None:
    with (folder / f"{name}.{rows.shape[0]}x{rows.shape[1]}.f64").open("wb") as file:
        for columns in rows.T.split(16):
            columns.double().contiguous().cpu().numpy().tofile(file)


def main(source: Path, out: Path) -> None:
    torch.manual_seed(1)
    out.mkdir(parents=True, exist_ok=True)
    images = read_images(source)
    write(images.flatten(1), "fashion", out)
    write(enlarge(images[:1440]), "wide", out)
    write(torch.randn(500_000, 64, dtype=torch.float64, device=DEVICE), "gauss", out)
    shifted = shift(images)
    write(principal_components(shifted, 50), "pcs50", out)
    write(shifted, "shifted", out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
