/*
 * cpu_host.c
 *	  Reading the JSON that describes a host to plan_cpus.
 *
 * A part that is missing or null is empty, and a missing entry is 0.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/numeric.h"

#include "api/common/args.h"
#include "api/pick/cpu_host.h"
#include "util/json.h"

#define HOST_HINT \
	"A host is an object such as {\"capacity\": {\"0\": 100, \"1\": 100}}, and may also have \"used\", \"numa\", " \
	"\"memory\", \"memory_used\", \"numa_memory\" and \"numa_memory_used\"."

typedef struct Map
{
	const char *name; /* for errors */
	JsonField *entries;
	int count;
} Map;

typedef struct HostParts
{
	Map capacity;
	Map used;
	Map numa;
	Map numa_memory;
	Map numa_memory_used;
	Amount free_memory;
} HostParts;

static Map
read_map(const char *name, const JsonbValue *object)
{
	if (object->type == jbvNull)
		return (Map){name, NULL, 0};
	if (!json_is_object(object))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" must be a JSON object", name),
				strcmp(name, "host") == 0
					? errhint(HOST_HINT)
					: errhint("Write it with the ids of cores or nodes as keys, as in {\"0\": 1}."));
	if (json_size(object) > MAX_HOST_CPUS)
		ereport(ERROR,
				errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("\"%s\" cannot have more than %d entries", name, MAX_HOST_CPUS),
				errhint("Plan for one machine at a time."));

	return (Map){name, json_fields(object), json_size(object)};
}

static Amount
read_memory(const Map *map, const JsonField *entry)
{
	Amount amount = 0;

	if (entry->value.type != jbvNull && !json_amount(&entry->value, &amount))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid amount of memory for \"%s\" in \"%s\"", entry->key, map->name),
				errhint("Write a JSON number that is at least 0 and below 1e24."));
	return amount;
}

static int64
read_pieces(const Map *map, const JsonField *entry)
{
	int64 pieces;

	if (!json_whole(&entry->value, PG_INT64_MAX, &pieces))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid number of pieces for core \"%s\" in \"%s\"", entry->key, map->name),
				errhint("Write a JSON number that is whole, at least 0 and fits a bigint."));
	return pieces;
}

static char *
read_node_id(const JsonField *entry)
{
	if (entry->value.type == jbvNumeric)
		return numeric_normalize(entry->value.val.numeric);
	if (entry->value.type != jbvString)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid NUMA node for core \"%s\" in \"numa\"", entry->key),
				errhint("Write the node's id as a string, or leave the core out."));
	return json_text(&entry->value);
}

static void
read_part(const Map *host, const JsonField *part, HostParts *parts)
{
	if (strcmp(part->key, "capacity") == 0)
		parts->capacity = read_map(part->key, &part->value);
	else if (strcmp(part->key, "used") == 0)
		parts->used = read_map(part->key, &part->value);
	else if (strcmp(part->key, "numa") == 0)
		parts->numa = read_map(part->key, &part->value);
	else if (strcmp(part->key, "numa_memory") == 0)
		parts->numa_memory = read_map(part->key, &part->value);
	else if (strcmp(part->key, "numa_memory_used") == 0)
		parts->numa_memory_used = read_map(part->key, &part->value);
	else if (strcmp(part->key, "memory") == 0)
		parts->free_memory += read_memory(host, part);
	else if (strcmp(part->key, "memory_used") == 0)
		parts->free_memory -= read_memory(host, part);
	else
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unknown key \"%s\" in \"host\"", part->key),
				errhint(HOST_HINT));
}

static HostParts
read_parts(Jsonb *json)
{
	JsonbValue root = json_root(json);
	Map host = read_map("host", &root);
	HostParts parts = {0};

	for (int i = 0; i < host.count; i++)
		read_part(&host, &host.entries[i], &parts);
	require_valid(parts.capacity.entries != NULL, "\"host\" has no \"capacity\"", HOST_HINT);
	return parts;
}

static Ids
sort_ids(char **items, int count)
{
	qsort(items, count, sizeof(char *), pg_qsort_strcmp);
	return (Ids){items, (int) qunique(items, count, sizeof(char *), pg_qsort_strcmp)};
}

/* -1 if it is not there. */
static int
find_id(Ids ids, const char *id)
{
	char **found = bsearch(&id, ids.items, ids.count, sizeof(char *), pg_qsort_strcmp);

	return found == NULL ? -1 : (int) (found - ids.items);
}

/* A CPU with no capacity still counts if it is in a node, since the origin may name it. */
static Ids
list_cpu_ids(const HostParts *parts)
{
	char **ids = palloc((parts->capacity.count + parts->numa.count) * sizeof(char *));

	for (int i = 0; i < parts->capacity.count; i++)
		ids[i] = parts->capacity.entries[i].key;
	for (int i = 0; i < parts->numa.count; i++)
		ids[parts->capacity.count + i] = parts->numa.entries[i].key;
	return sort_ids(ids, parts->capacity.count + parts->numa.count);
}

static Ids
list_node_ids(const Map *numa)
{
	char **ids = palloc(numa->count * sizeof(char *));

	for (int i = 0; i < numa->count; i++)
		ids[i] = read_node_id(&numa->entries[i]);
	return sort_ids(ids, numa->count);
}

/* One number for each CPU.  Entries for other CPUs are checked, then passed over. */
static int64 *
pieces_by_cpu(const Map *map, Ids cpus)
{
	int64 *by_cpu = palloc0(cpus.count * sizeof(int64));

	for (int i = 0; i < map->count; i++)
	{
		int64 pieces = read_pieces(map, &map->entries[i]);
		int cpu = find_id(cpus, map->entries[i].key);

		if (cpu >= 0)
			by_cpu[cpu] = pieces;
	}
	return by_cpu;
}

static HostCpu *
read_cpus(const HostParts *parts, const Map *origin, const NamedHost *named)
{
	HostCpu *cpus = palloc(named->cpus.count * sizeof(HostCpu));
	int64 *capacity = pieces_by_cpu(&parts->capacity, named->cpus);
	int64 *used = pieces_by_cpu(&parts->used, named->cpus);
	int64 *held = pieces_by_cpu(origin, named->cpus);

	for (int i = 0; i < named->cpus.count; i++)
		cpus[i] = (HostCpu){.free = capacity[i] - used[i], .origin = held[i], .node = NO_NODE};
	for (int i = 0; i < parts->numa.count; i++)
	{
		const JsonField *entry = &parts->numa.entries[i];

		cpus[find_id(named->cpus, entry->key)].node = find_id(named->nodes, read_node_id(entry));
	}
	return cpus;
}

static void
add_node_memory(const Map *map, int sign, Ids nodes, Amount *by_node)
{
	for (int i = 0; i < map->count; i++)
	{
		Amount memory = read_memory(map, &map->entries[i]);
		int node = find_id(nodes, map->entries[i].key);

		if (node >= 0)
			by_node[node] += sign * memory;
	}
}

NamedHost
host_from_json(Jsonb *host, Jsonb *origin)
{
	HostParts parts = read_parts(host);
	JsonbValue origin_root = origin == NULL ? (JsonbValue){.type = jbvNull} : json_root(origin);
	Map held = read_map("origin", &origin_root);
	NamedHost named = {.cpus = list_cpu_ids(&parts), .nodes = list_node_ids(&parts.numa)};
	Amount *node_memory = palloc0(named.nodes.count * sizeof(Amount));

	add_node_memory(&parts.numa_memory, 1, named.nodes, node_memory);
	add_node_memory(&parts.numa_memory_used, -1, named.nodes, node_memory);
	named.host = (CpuHost){
		.cpus = read_cpus(&parts, &held, &named),
		.cpu_count = named.cpus.count,
		.node_memory = node_memory,
		.node_count = named.nodes.count,
		.memory = parts.free_memory,
	};
	for (int i = 0; i < held.count && !named.has_origin; i++)
		named.has_origin = read_pieces(&held, &held.entries[i]) > 0;
	return named;
}
