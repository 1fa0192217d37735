"""How precisely experiment software keeps a deadline, in seconds."""

FRAME = 0.017  # one refresh of a 60 Hz screen
# Time-outs that are logged up to a frame before or after the deadline lie within this span, even
# when they are rounded.
PILE_WIDTH = 0.04
