use proptest::prelude::*;

use super::*;

/// Also with Windows' line endings.
fn read(path: &str, text: &str) -> Vec<String> {
    let pins = read_pins(path, text);
    let saved = text.replace('\n', "\r\n");
    assert_eq!(read_pins(path, &saved), pins);
    let line = |pin: &Pin| {
        let kind = match &pin.kind {
            PinKind::Package => String::new(),
            PinKind::Git { url } | PinKind::Submodule { url } => format!(" of {url}"),
            PinKind::Other => " other".to_owned(),
        };
        let aside = if pin.aside { " aside" } else { "" };
        format!("{} {}{kind}{aside}", pin.name, pin.version)
    };
    pins.iter().map(line).collect()
}

#[test]
fn requirements_give_bare_versions_ranges_and_revisions() {
    let text = "-r ../common.txt\n--extra-index-url https://x/y\n# a==1\nNumba == 0.6 # why\n\
        Fast_Kernels[cu13]==4.8; platform_system == \"Linux\"\nloose >= 1, <2\nfree\nwild==1.*\n\
        hashed==2 \\\n    --hash=sha256:ab\nlib @ git+ssh://git@host/o/lib.git@fix/a#subdirectory=py\n\
        -e git+https://host/o/other@abc#egg=Named\nwheel @ https://host/wheel-1.whl\n./local\nsome plain words\n";
    assert_eq!(
        read("requirements/cuda.txt", text),
        [
            "numba 0.6",
            "fast-kernels 4.8",
            "loose >=1,<2",
            "free any",
            "wild ==1.*",
            "hashed 2",
            "lib fix/a of ssh://git@host/o/lib.git",
            "named abc of https://host/o/other",
            "wheel wheel-1.whl other",
        ]
    );
    assert_eq!(
        included_files("requirements/cuda.txt", text),
        ["common.txt"]
    );
    assert!(included_files("requirements.txt", text).is_empty());
    assert_eq!(read("requirements/test.in", "a==1"), ["a 1 aside"]);
    let outdated = read("requirements.txt", "a>=1.0.*\nb>=2.1+cu118");
    assert_eq!(outdated, ["a >=1.0.*", "b >=2.1+cu118"]);
}

#[test]
fn a_pyproject_gives_every_group_but_not_itself() {
    let text = "[project]\nname = 'Own'\ndependencies = ['a==1']\n[project.optional-dependencies]\n\
        serve = ['own[test]', 'b_c==2']\ntest = ['d']\n[build-system]\nrequires = ['e>=3']\n";
    assert_eq!(
        read("python/pyproject.toml", text),
        ["a 1", "e >=3", "b-c 2", "d any aside"]
    );
    assert!(read("pyproject.toml", "[project").is_empty());
}

#[test]
fn cmake_tags_are_followed_through_variables() {
    let text = "set(K_REVISION \"v4.2\" CACHE STRING \"which (one)\")\nif((A) OR B)\n set(K_REVISION $ENV{K})\n\
        FetchContent_Declare(k SOURCE_DIR ${D})\nelse()\n FetchContent_Declare (\n k\n GIT_REPOSITORY https://h/k.git\n\
        # GIT_TAG old (see above\n GIT_TAG ${K_REVISION}\n)\nendif()\n#[[ ExternalProject_Add(no GIT_TAG 1)\n]]\n\
        EXTERNALPROJECT_ADD(z URL https://h/z-1.2.tar.gz)\n";
    assert_eq!(
        read("cmake/k.cmake", text),
        ["k v4.2 of https://h/k.git", "z z-1.2.tar.gz other"]
    );
}

#[test]
fn a_dockerfile_gives_base_images_and_versions_but_no_stages() {
    let text = "ARG CUDA_VERSION=12.9\nARG BASE=host:5000/cuda:${CUDA_VERSION}-devel\nFROM --platform=x $BASE AS base\n\
        ARG CUDA_VERSION\nENV CUDA_VERSION=${CUDA_VERSION} \\\n  NCCL_VERSION=2.27\nARG JOBS=4\nARG GEMM_GIT_REF=\"7b6\" # A_REF=1\n\
        ARG GEMM_GIT_REPO=\"https://h/gemm.git\"\nfrom base as final\nFROM scratch\n";
    assert_eq!(
        read("docker/Dockerfile.gpu", text),
        [
            "host:5000/cuda 12.9-devel other",
            "cuda 12.9 other",
            "nccl 2.27 other",
            "gemm 7b6 of https://h/gemm.git",
        ]
    );
    assert!(!holds_pins("docs/dockerfile.md") && holds_pins("cuda.Dockerfile"));
}

#[test]
fn a_script_inside_a_dockerfile_holds_no_instruction() {
    for script in [
        "RUN python3 - <<'PY'\nfrom kernels.jit import build\nFROM a:1\nENV A_VERSION=1\nPY\n",
        "COPY <<-ONE <<\"TWO\" /srv/\n\tFROM a:1\n\tONE\nFROM b:1\nTWO\n",
        "RUN python3 -c \"\\\n\n# why\nfrom kernels import build; \\ \nfrom a\"\n",
        "RUN echo '<<END' $((1 << 2)) && cat <<< word\n",
        "from kernels.jit import build\n",
    ] {
        let text = format!("FROM base:1\n{script}FROM last:2\n");
        let images = ["base 1 other", "last 2 other"];
        assert_eq!(read("Dockerfile", &text), images, "{script}");
    }
    let windows = "# escape=`\nFROM base:1\nRUN dir C:\\\nFROM last:2\nRUN a `\nfrom b\n";
    assert_eq!(read("Dockerfile", windows).len(), 2);
}

#[test]
fn variables_that_double_stay_short() {
    let text = format!(
        "set(A x)\n{}FetchContent_Declare(a GIT_TAG ${{A}})",
        "set(A ${A}${A})\n".repeat(200)
    );
    assert!(read_pins("a.cmake", &text)[0].version.len() <= LONGEST_VALUE);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_pin_is_found_after_any_other_lines(
        noise in r#"(git\+|://|ARG |FROM |set\(|-r |\$\{|[a-cé@/#=;:"(){}\[\] \n]){0,40}"#
    ) {
        for path in ["a.cmake", "pyproject.toml"] {
            read_pins(path, &noise);
        }
        included_files("requirements.txt", &noise);
        for (path, line) in [("requirements.txt", "last==9"), ("Dockerfile", "ARG LAST_VERSION=9")] {
            let last = read_pins(path, &format!("{noise}\n{line}")).pop().unwrap();
            prop_assert_eq!((last.name.as_str(), last.version.as_str()), ("last", "9"));
        }
    }
}
