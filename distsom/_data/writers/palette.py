"""The colours of groups, which a raster of results shares with the pictures."""

import colorsys


def pale_colours(count: int) -> list[tuple[int, ...]]:
    """As bytes of red, green and blue. Steps of the golden angle keep the hues of groups with near numbers apart."""
    shades = (((0.58 + 0.382 * n) % 1, 0.26 + 0.1 * (n % 3), 0.98 - 0.07 * (n % 2)) for n in range(count))
    return [tuple(round(255 * part) for part in colorsys.hsv_to_rgb(*shade)) for shade in shades]
