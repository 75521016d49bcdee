"""Draw the picture of jacobians.md: python docs/draw_pattern.py > docs/pattern.svg"""

import numpy as np

import adcompiler as ad
from adcompiler.driver.colouring import colours_of

PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#444444"]
CELL, MARGIN = 12, 28


def heat(u):
    padded = np.pad(u, 1)
    return padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2] - 4 * u


def panel(left, title, width, height, cells):
    yield f'<text x="{left}" y="{MARGIN - 9}">{title}</text>'
    size = f'width="{width * CELL}" height="{height * CELL}"'
    yield f'<rect x="{left}" y="{MARGIN}" {size} fill="#f2f2f2"/>'
    for row, column, colour in cells:
        place = f'x="{left + column * CELL + 1}" y="{MARGIN + row * CELL + 1}"'
        yield f'<rect {place} width="{CELL - 2}" height="{CELL - 2}" fill="{PALETTE[colour]}"/>'


pattern = ad.jacobian(heat, sparse=True)(np.ones((5, 5)))
colours, (rows, columns), n = colours_of(pattern), pattern.tocoo().coords, pattern.shape[0]
own, count, right = colours[columns], colours.max() + 1, 3 * MARGIN + n * CELL
size = f'width="{right + count * CELL + 2 * MARGIN}" height="{n * CELL + 2 * MARGIN}"'
print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">')
print(f'<rect {size} fill="white"/>')
print(*panel(MARGIN, f"{n} columns", n, n, zip(rows, columns, own, strict=True)), sep="")
print(*panel(right, f"{count} directions", count, n, zip(rows, own, own, strict=True)), sep="")
print("</svg>")
