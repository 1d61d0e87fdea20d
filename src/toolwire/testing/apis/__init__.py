"""Each API's wire JSON, built without the generated models so that it can test them."""
