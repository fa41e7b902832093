"""Decoding, written once over a small runner protocol."""
