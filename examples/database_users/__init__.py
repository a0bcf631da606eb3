"""A DatabaseUser is a Postgres role, with its generated password in a Secret of the same name.

To rotate the password, delete the Secret. DATABASE_URL is an administrator's connection.
"""
