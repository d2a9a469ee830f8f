/* Poses as the Python whose version is its argument, and allocates. */
#include "tensors.h"

static const char *version;

const char *Py_GetVersion(void)
{
    return version;
}

int Py_IsInitialized(void)
{
    return 1;
}

int main(int count, char **arguments)
{
    version = arguments[count - 1];
    tensor_churn(100);
    return 0;
}
