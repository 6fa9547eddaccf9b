"""The table review: can vLLM read this file, and will it ever?"""
