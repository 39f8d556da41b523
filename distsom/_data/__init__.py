"""Tables, the roles of their columns, and the readers and writers of files. Nothing here knows of tasks."""
