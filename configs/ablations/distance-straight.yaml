# Straight-line distance in place of walking distance.
distance: straight
