"""Code that Wakeline writes for an author: a new project, and models for a CRD."""
