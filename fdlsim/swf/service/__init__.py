"""Amazon SWF itself: domains, types, histories, decisions and the operations of its API."""
