"""A plan or a run as one HTML or Markdown document."""
