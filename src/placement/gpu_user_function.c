/*
 * gpu_user_function.c
 *	  A user's SQL function as a filter or a sort of GPUs.
 *
 * It is asked about one GPU at a time, so it cannot add a GPU of its own.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/value.h"
#include "parser/parse_func.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "placement/gpu_pick.h"
#include "util/resources_datum.h"

#if PG_VERSION_NUM >= 160000
#define pg_proc_aclcheck(function, role, mode) object_aclcheck(ProcedureRelationId, function, role, mode)
#endif

#define ARGUMENTS "(instance text, gpu integer, model text, free_share numeric, free_memory numeric)"
#define ARGUMENT_COUNT 5

typedef struct GpuFunction
{
	GpuStrategy strategy; /* must come first */
	FmgrInfo *function;
	Datum instance;
} GpuFunction;

static NullableDatum
call_function(const GpuStrategy *strategy, const Gpu *gpu)
{
	const GpuFunction *self = (const GpuFunction *) strategy;
	bool has_model = gpu->model != NULL;
	bool has_memory = gpu->memory != MEMORY_UNKNOWN;
	Datum result;

	LOCAL_FCINFO(call, ARGUMENT_COUNT);

	if (self->function->fn_strict && !(has_model && has_memory))
		return (NullableDatum){.isnull = true};
	check_stack_depth();
	InitFunctionCallInfoData(*call, self->function, ARGUMENT_COUNT, DEFAULT_COLLATION_OID, NULL, NULL);
	call->args[0] = (NullableDatum){self->instance, false};
	call->args[1] = (NullableDatum){Int32GetDatum(gpu->ordinal), false};
	call->args[2] = (NullableDatum){has_model ? CStringGetTextDatum(gpu->model) : (Datum) 0, !has_model};
	call->args[3] = (NullableDatum){amount_to_numeric(amount_max(gpu->free_share, 0)), false};
	call->args[4] = (NullableDatum){amount_to_numeric(amount_max(gpu->free_memory, 0)), !has_memory};
	result = FunctionCallInvoke(call);
	return (NullableDatum){result, call->isnull};
}

static bool
filter_by_function(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu)
{
	NullableDatum result = call_function(self, gpu);

	return !result.isnull && DatumGetBool(result.value);
}

/* The bits of a double's magnitude are in the order of its values. */
static GpuSortKey
sort_by_function(const GpuStrategy *self, const GpuSearch *search, const Gpu *gpu)
{
	NullableDatum result = call_function(self, gpu);
	double magnitude;
	int64 bits;

	if (result.isnull || isnan(DatumGetFloat8(result.value)))
		return (GpuSortKey){1, 0};
	magnitude = fabs(DatumGetFloat8(result.value));
	memcpy(&bits, &magnitude, sizeof(bits));
	return (GpuSortKey){0, DatumGetFloat8(result.value) < 0 ? -bits : bits};
}

/* InvalidOid if no function of that name takes our arguments. */
static Oid
find_function(const char *name)
{
	static const Oid types[ARGUMENT_COUNT] = {TEXTOID, INT4OID, TEXTOID, NUMERICOID, NUMERICOID};
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || list_length(parts) != 2)
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("GPU strategy \"%s\" is not the name of a function", name),
				errhint("Write it as schema.function."));
	return LookupFuncName(
		list_make2(makeString(linitial(parts)), makeString(lsecond(parts))), ARGUMENT_COUNT, types, true);
}

static void
report_signature(const char *problem, const char *name, Oid result)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("GPU strategy \"%s\" %s", name, problem),
			errhint("Declare it as FUNCTION %s" ARGUMENTS " RETURNS %s STABLE.", name, format_type_be(result)));
}

/*
 * Anyone can change the settings.  Inside a SECURITY DEFINER function, that
 * must not let its caller run code of their own with the definer's rights.
 */
static void
check_rights(Oid function, Oid owner, const char *name)
{
	AclResult result = pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FUNCTION, name);
	if (GetUserId() != GetOuterUserId() && !has_privs_of_role(owner, GetUserId()))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("GPU strategy \"%s\" cannot run with borrowed rights", name),
				errdetail("It would run as role \"%s\", whose rights its owner lacks.",
						  GetUserNameFromId(GetUserId(), false)),
				errhint("Make that role the function's owner."));
	InvokeFunctionExecuteHook(function);
}

const GpuStrategy *
gpu_user_function(GpuStage stage, const char *name, Datum instance)
{
	Oid result = stage == STAGE_FILTER ? BOOLOID : FLOAT8OID;
	Oid function = find_function(name);
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	GpuFunction *self = palloc0(sizeof(GpuFunction));
	Form_pg_proc form;

	if (!HeapTupleIsValid(tuple))
		report_signature("does not exist, or takes other arguments", name, result);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	if (form->prokind != PROKIND_FUNCTION || form->proretset || form->prorettype != result)
		report_signature("has the wrong result", name, result);

	/* It runs between reading the bookings and writing one, when others may be waiting for us. */
	if (form->provolatile == PROVOLATILE_VOLATILE)
		report_signature("must not be volatile", name, result);
	check_rights(function, form->proowner, name);

	self->strategy = stage == STAGE_FILTER ? (GpuStrategy){name, .filter = filter_by_function}
										   : (GpuStrategy){name, .sort = sort_by_function};
	self->function = palloc(sizeof(FmgrInfo));
	self->instance = instance;
	fmgr_info(function, self->function);
	return &self->strategy;
}
