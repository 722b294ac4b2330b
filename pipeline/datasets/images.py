"""Opening images."""

from pathlib import Path

from PIL import Image

from pipeline.errors import UserError

MAX_PIXELS = 64_000_000


def open_image(path: Path) -> Image.Image:
    """The whole image, decoded to RGB."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise UserError(f"{path} has over {MAX_PIXELS:,} pixels")
            return image.convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} is not a readable image ({error})") from None
