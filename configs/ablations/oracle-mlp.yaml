# A trained MLP as the Done oracle.
oracle: mlp
