"""Writing files safely. Every output goes through `atomic`.

rule.py says what an output may replace, and receipts.py holds the proof of what amlfast wrote. drafts.py puts
several files in place as one step, and finishes or clears what a killed run left.
"""
