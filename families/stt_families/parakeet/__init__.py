"""Parakeet: a FastConformer encoder, with a token-and-duration transducer (TDT) or a CTC head."""
