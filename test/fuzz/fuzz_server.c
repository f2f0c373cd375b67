/*
 * fuzz_server.c
 *	  Feeds the parsers that need a server, through the statement that FUZZ_TARGET names.
 *
 * The statement must succeed without returning false, or fail as bad input does.
 * libFuzzer cannot see the server's coverage, so it is told of outcomes instead:
 * an input is kept if it fails at a new place, or returns a new number of rows.
 */
#include "fuzz.h"

#include <libpq-fe.h>

#define WINDOW "'[2130-01-01,2130-01-02)'"

/* Bad data, a broken constraint, a limit, and an unknown name. */
#define BAD_INPUT "22 23 54 P0002"
#define BAD_SQL BAD_INPUT " 42 0A 3F"

typedef struct Target
{
	const char *name;
	const char *sqlstates; /* or their classes */
	const char *statement;
} Target;

static const Target targets[] = {
	{"binary",
	 BAD_INPUT,
	 "SELECT resched.resources_eq(r::text::resched.resources, r) FROM (SELECT $1::resched.resources) given (r)"},
	{"json",
	 BAD_INPUT,
	 "SELECT resched.resources_eq(r::jsonb::resched.resources, r) FROM (SELECT $1::resched.resources) given (r)"},
	{"kubernetes", BAD_INPUT, "SELECT FROM resched.import_kubernetes($1)"},
	{"slurm_nodes", BAD_INPUT, "SELECT FROM resched.import_slurm($1)"},
	{"lscpu", BAD_INPUT, "SELECT FROM resched.import_lscpu('a', $1)"},
	{"nvidia_smi", BAD_INPUT, "SELECT FROM resched.import_nvidia_smi('a', $1)"},
	{"topology", BAD_INPUT, "SELECT FROM resched.import_gpu_topology('a', $1)"},
	{"capacity_of", BAD_INPUT, "SELECT resched.capacity_of($1) IS NOT NULL"},
	{"request", BAD_INPUT, "SELECT resched.request('a', " WINDOW ", $1) IS NOT NULL"},
	{"host", BAD_INPUT, "SELECT FROM resched.plan_cpus($1::jsonb - 'origin', 1.5, 1, $1::jsonb -> 'origin')"},
	{"spread",
	 BAD_INPUT,
	 "SELECT FROM unnest('{auto,global,drained,each,fill}'::text[]) how, resched.spread($1, 2, how)"},
	{"settings",
	 BAD_SQL,
	 "SELECT FROM (SELECT set_config('resched.gpu_' || (ARRAY['filters', 'sort', 'bind', 'allocation'])[1 + length($1) % 4],"
	 " $1, true) OFFSET 0) s (value), resched.pick_gpus('a', " WINDOW
	 ", left('gpu=2' || value, 5)::resched.resources)"},
	{"names",
	 BAD_SQL,
	 "SELECT resched.add_constraint('stays', split_part($1, E'\\n', 1), split_part($1, E'\\n', 2),"
	 " capacity_column => split_part($1, E'\\n', 3), predicate => split_part($1, E'\\n', 4))"},
};

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t outcomes[1 << 16];

static const Target *target;
static PGconn *connection;

static void
command(const char *sql)
{
	PGresult *result = PQexec(connection, sql);

	REQUIRE(PQresultStatus(result) == PGRES_COMMAND_OK);
	PQclear(result);
}

static void
begin_fuzzing(void)
{
	const char *name = getenv("FUZZ_TARGET");

	REQUIRE(name != NULL && getenv("RESCHED_SCRATCH") != NULL);
	for (size_t i = 0; i < sizeof(targets) / sizeof(targets[0]); i++)
		if (strcmp(targets[i].name, name) == 0)
			target = &targets[i];
	REQUIRE(target != NULL);
	connection =
		PQconnectdb("options='-c statement_timeout=60s -c log_min_messages=fatal -c client_min_messages=error'");
	REQUIRE(PQstatus(connection) == CONNECTION_OK);
}

static uint16_t
hash_field(uint16_t hash, const PGresult *result, int field, size_t most)
{
	const char *text = PQresultErrorField(result, field);

	for (size_t i = 0; text != NULL && i < most && text[i] != '\0'; i++)
		hash = (uint16_t) (hash * 31 + text[i]);
	return hash;
}

static void
note_outcome(const PGresult *result)
{
	uint16_t hash = (uint16_t) __builtin_clz((unsigned) PQntuples(result) + 1);

	hash = hash_field(hash, result, PG_DIAG_SOURCE_LINE, SIZE_MAX);
	hash = hash_field(hash, result, PG_DIAG_MESSAGE_HINT, 24);
	hash = hash_field(hash, result, PG_DIAG_MESSAGE_DETAIL, 12);
	outcomes[hash_field(hash, result, PG_DIAG_CONTEXT, 100)] = 1;
}

static bool
is_expected(const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (PQresultStatus(result) == PGRES_TUPLES_OK)
		return PQntuples(result) == 0 || PQnfields(result) == 0 || strcmp(PQgetvalue(result, 0, 0), "f") != 0;
	if (getenv("FUZZ_MUST_SUCCEED") != NULL)
		return false;
	for (const char *allowed = target->sqlstates; sqlstate != NULL && *allowed != '\0';)
	{
		size_t length = strcspn(allowed, " ");

		if (strncmp(sqlstate, allowed, length) == 0)
			return true;
		allowed += length + (allowed[length] == ' ');
	}
	return false;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *value = terminated(data, size);
	int length = (int) size;
	int is_binary;
	PGresult *result;

	if (connection == NULL)
		begin_fuzzing();
	is_binary = strcmp(target->name, "binary") == 0;
	command("BEGIN");
	result = PQexecParams(connection, target->statement, 1, NULL, &value, &length, &is_binary, 0);
	if (!is_expected(result))
		fputs(PQresultVerboseErrorMessage(result, PQERRORS_VERBOSE, PQSHOW_CONTEXT_ALWAYS), stderr);
	REQUIRE(is_expected(result));
	note_outcome(result);
	PQclear(result);
	command("ROLLBACK");
	test_allocator_reset();
	return 0;
}
