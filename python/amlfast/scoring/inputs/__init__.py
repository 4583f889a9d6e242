"""Labels, answers, scores and groups in every form that users give them, read into arrays."""
