"""Topic-aware dialogue: draft, plan topics, refine."""
