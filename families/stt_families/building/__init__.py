"""What several families need to read a checkpoint and write its graphs."""
