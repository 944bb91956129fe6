"""PPO with GAE, on the device. Knows no language and no grid."""
