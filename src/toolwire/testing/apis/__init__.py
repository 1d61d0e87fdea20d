"""Each API's wire JSON, written out by hand so that it checks the generated models."""
