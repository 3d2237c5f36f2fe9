"""For each kind of document: its named parts, and which spellings mean the same."""
