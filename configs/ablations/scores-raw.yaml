# The LLM's scores without calibration.
calibrate: false
