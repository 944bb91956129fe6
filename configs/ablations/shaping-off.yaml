# Conditioning alone.
shaping: off
