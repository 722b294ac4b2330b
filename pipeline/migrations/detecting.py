def require_upgraded(root):
    pass
