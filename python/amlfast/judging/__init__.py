"""Asking a judge, reading its replies, and the log that keeps them.

Scoring stands above this package, and needs three things from it. None imports numpy or openai.

    from amlfast.judging.answers import Answers
    from amlfast.judging.opening import open_answers
    from amlfast.judging.replies import read_reply

- `open_answers(path)` gives `Answers` for a judge's log or an Inspect AI log, and None for any other
  file. Call it before reading a path as a table. `judge` returns the same type.
- `Answers` maps a case's id to an `Answer`: its `verdict` ("suspicious", "normal" or None), `cause`,
  `score` and `reply`. A log may hold more cases than a slice of the sample: `answers.only(ids)` keeps
  those, and its `causes` counts an id without an entry as "not asked". `answers.record()` is what a
  report keeps of the judge (model, settings, prompt, tokens), and `protected_paths` holds the log.
- `read_reply(text)` is the one reader of free text. It is for what a model wrote. A table's cells keep
  their strict vocabulary, so that a misspelt one is an error.
"""
