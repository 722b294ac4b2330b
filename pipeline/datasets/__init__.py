"""Sources and their readers, which all give one table of samples."""

from PIL import TiffImagePlugin

# Pillow's own TIFF decoder garbles an uncompressed grey image that is stored turned.
TiffImagePlugin.READ_LIBTIFF = True
