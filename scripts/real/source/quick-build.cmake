# Cuts the time of a cold build: only the code that runs for every token is optimised, and the
# many small model files, which spend their time in the same headers, are compiled in batches.

function(compile_models_in_batches target)
    get_target_property(sources ${target} SOURCES)
    get_target_property(directory ${target} SOURCE_DIR)
    set(models ${sources})
    list(FILTER models INCLUDE REGEX "(^|/)models/[^/]+\\.cpp$")
    # It shares the name of a static function with gemma3n.cpp.
    list(FILTER models EXCLUDE REGEX "/gemma4\\.cpp$")
    list(REMOVE_ITEM sources ${models})
    list(TRANSFORM models REPLACE "^.*models/" "models/")
    list(LENGTH models count)
    math(EXPR last "${count} - 1")
    foreach(first RANGE 0 ${last} 40)
        list(SUBLIST models ${first} 40 batch)
        # Relative names keep the file, and so its ccache entry, the same in every checkout.
        list(TRANSFORM batch REPLACE "^(.+)$" "#include \"\\1\"\n")
        set(file ${CMAKE_BINARY_DIR}/${target}-models-${first}.cpp)
        file(WRITE ${file} ${batch})
        list(APPEND sources ${file})
    endforeach()
    set_property(TARGET ${target} PROPERTY SOURCES ${sources})
    target_include_directories(${target} PRIVATE ${directory})
endfunction()

function(shorten_build)
    target_compile_options(ggml-base PRIVATE -O1)
    target_compile_options(ggml-cpu PRIVATE -O2)
    set_source_files_properties(src/llama-sampler.cpp src/llama-vocab.cpp
        TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O1)
    compile_models_in_batches(llama)
    compile_models_in_batches(mtmd)
endfunction()

cmake_language(DEFER CALL shorten_build)
