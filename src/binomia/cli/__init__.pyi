from .cluster import executor_at as executor_at
from .figures import drawing as drawing
