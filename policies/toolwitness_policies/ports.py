"""The ports of databases and brokers, whose clients do not speak HTTP."""

PRESET_PORTS = {"postgres": 5432, "redis": 6379}
PRESETS = {port: preset for preset, port in PRESET_PORTS.items()}
# Only a port that hardly anything else uses is given a name.
DATABASE_PORTS = {
    5432: "PostgreSQL", 6379: "Redis", 3306: "MySQL", 27017: "MongoDB", 1433: "SQL Server",
    7687: "Neo4j", **dict.fromkeys((1521, 4222, 5672, 9042, 9092, 11211), ""),
}  # fmt: skip
