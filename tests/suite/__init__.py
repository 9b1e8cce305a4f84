"""pytest plugins that choose the end-to-end tests of a run and spread them over workers."""
