"""Commonsense knowledge base completion: given a subject and a relation, generate the object."""
