"""Model2Vec models: downloading, reading and tokenizing."""
