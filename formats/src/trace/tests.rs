//! Traces made up in the shape that PyTorch writes.
