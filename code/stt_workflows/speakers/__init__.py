"""Who said what: one more step on the timed words, which embeds phrases and clusters them."""
