def upgraded(kind, data, path):
    return data


def upgraded_notes(notes):
    return notes
