/* What the library owes the program around it: signals, the locale, streams, errors and the ownership of memory. */
#include <locale.h>
#include <setjmp.h>
#include <signal.h>

#include "line.h"

static jmp_buf escape;
static char message[1000];
static int destroyed;

static int jump(Ceed ceed, const char *file, int line, const char *function, int code, const char *format, va_list *rest) {
  (void)ceed, (void)file, (void)line;
  const int used = snprintf(message, sizeof message, "%s: ", function);
  vsnprintf(message + used, sizeof message - used, format, *rest);
  longjmp(escape, code);
}

static bool stored(Ceed ceed, const char *part) {
  const char *text;
  CeedGetErrorMessage(ceed, &text);
  return strstr(text, part);
}

static void errors(Ceed ceed) {
  CeedVector x, bad = CEED_VECTOR_NONE;
  CeedElemRestriction restriction;
  double *array, norm;
  CeedVectorCreate(ceed, 3, &x);
  CeedSetErrorHandler(ceed, jump);
  if (!setjmp(escape)) CeedVectorNorm(x, CEED_NORM_1, &norm);
  CHECK(strstr(message, "CeedVectorNorm: ") && strstr(message, "no values yet"));

  CeedSetErrorHandler(ceed, CeedErrorStore);
  CHECK(CeedError(ceed, 4, "%d and %s", 12, "more") == 4 && stored(ceed, "host.c:") && stored(ceed, "12 and more"));
  CHECK(CeedAddRustSourceRoot(ceed, ".") == CEED_ERROR_UNSUPPORTED && stored(ceed, "not offer CeedAddRustSourceRoot"));
  CHECK(CeedVectorCreate(ceed, -1, &bad) && !bad && stored(ceed, "size"));
  CHECK(CeedVectorAXPY(x, 1, NULL) && stored(ceed, "NULL"));
  CHECK(CeedVectorGetArray(x, CEED_MEM_DEVICE, &array) == CEED_ERROR_UNSUPPORTED);
  CHECK(CeedVectorSetArray(x, (CeedMemType)2, CEED_USE_POINTER, &norm) && stored(ceed, "mem_type must be one of"));
  CHECK(CeedVectorTakeArray(x, CEED_MEM_HOST, &array) && stored(ceed, "CEED_USE_POINTER"));
  CHECK(CeedElemRestrictionCreate(ceed, 1, 2, 1, 1, 2, CEED_MEM_HOST, CEED_COPY_VALUES, (CeedInt[]){0, 2}, &restriction));
  CHECK(stored(ceed, "offsets[1]"));
  CHECK(!CeedVectorGetArrayWrite(x, CEED_MEM_HOST, &array) && CeedVectorDestroy(&x) && x && stored(ceed, "is open"));
  CHECK(!CeedVectorRestoreArray(x, &array) && !CeedVectorDestroy(&x) && !x);
  CHECK(!strcmp(CeedErrorTypes[CEED_ERROR_SUCCESS], "success") && !strcmp(CeedMemTypes[CEED_MEM_DEVICE], "device"));
}

static int destroy_data(void *data) {
  destroyed += *(int *)data;
  free(data);
  return 0;
}

static void ownership(Ceed ceed) {
  CeedQFunctionContext context, copy = NULL;
  int *data = malloc(sizeof *data);
  *data = 5;
  CeedQFunctionContextCreate(ceed, &context);
  CeedQFunctionContextSetData(context, CEED_MEM_HOST, CEED_USE_POINTER, sizeof *data, data);
  CeedQFunctionContextSetDataDestroy(context, CEED_MEM_HOST, destroy_data);
  CeedQFunctionContextReferenceCopy(context, &copy);
  CHECK(!CeedQFunctionContextDestroy(&context) && !context && !destroyed);
  CHECK(!CeedQFunctionContextDestroy(&copy) && destroyed == 5);

  CeedVector x;
  double *owned = calloc(2, sizeof *owned), lent[2] = {0};
  CeedVectorCreate(ceed, 2, &x);
  CeedVectorSetArray(x, CEED_MEM_HOST, CEED_OWN_POINTER, owned);
  CeedVectorSetValue(x, 3);
  CHECK(owned[1] == 3);
  CeedVectorSetArray(x, CEED_MEM_HOST, CEED_USE_POINTER, lent);
  CeedVectorSetArray(x, CEED_MEM_HOST, CEED_COPY_VALUES, (double[]){1.5, -2});
  CHECK(lent[1] == -2);
  printf("before\n");
  CeedVectorView(x, "%+.2e", stdout);
  printf("after\n");
  CeedVectorDestroy(&x);
}

int main(void) {
  Ceed ceed;
  struct sigaction action;
  signal(SIGINT, SIG_DFL), signal(SIGPIPE, SIG_DFL);
  CeedInit("/cpu/ref", &ceed);
  errors(ceed);
  ownership(ceed);
  CHECK(!sigaction(SIGINT, NULL, &action) && action.sa_handler == SIG_DFL);
  CHECK(!sigaction(SIGPIPE, NULL, &action) && action.sa_handler == SIG_DFL);
  CHECK(!strcmp(setlocale(LC_ALL, NULL), "C"));
  return CeedDestroy(&ceed);
}
