#!/bin/sh
# Puts the requirements in "$@" into a build's environment, without their dependencies, and takes
# out the packages that $PB_REMOVE names.
set -e
python=
for folder in venv .venv; do
    if [ -e "$folder/pyvenv.cfg" ]; then python=$PWD/$folder/bin/python; fi
done
if [ -z "$python$PB_IMAGE" ]; then
    echo "the build has no virtual environment in .venv or venv" >&2
    exit 1
fi

for name in $PB_REMOVE; do
    if [ -z "$PB_IMAGE" ]; then
        uv pip uninstall --python "$python" "$name"
        continue
    fi
    if [ -n "$python" ]; then "$python" -m pip uninstall --yes "$name"; fi
    if "${python:-python3}" -m pip show --quiet "$name"; then
        echo "$name is part of the image, and cannot be taken out" >&2
        exit 1
    fi
done

for requirement; do
    # PyPI has no versions such as 2.8.0+cu129.
    label=${requirement##*+}
    index=
    case $requirement in
    flashinfer*+cu*) index=https://flashinfer.ai/whl/$label ;;
    torch*+* | triton*+* | xformers*+*)
        case $label in cu[0-9]* | cpu | rocm* | xpu) index=https://download.pytorch.org/whl/$label ;; esac
        ;;
    esac
    set -- --no-deps ${index:+--extra-index-url "$index"} "$requirement"
    if [ -z "$PB_IMAGE" ]; then
        uv pip install --python "$python" "$@"
    elif [ -n "$python" ]; then
        "$python" -m pip install "$@"
    else
        # The image's own programs know no virtual environment. A container puts this on PYTHONPATH.
        python3 -m pip install --upgrade --target .overlay "$@"
    fi
done
