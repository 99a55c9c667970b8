/* Open MPI's ABI, as of its versions 4 and 5. */

typedef ptrdiff_t MPI_Aint;
typedef long long MPI_Offset;
typedef long long MPI_Count;
typedef int MPI_Fint;

typedef struct ompi_communicator_t* MPI_Comm;
typedef struct ompi_datatype_t* MPI_Datatype;
typedef struct ompi_errhandler_t* MPI_Errhandler;
typedef struct ompi_file_t* MPI_File;
typedef struct ompi_group_t* MPI_Group;
typedef struct ompi_info_t* MPI_Info;
typedef struct ompi_message_t* MPI_Message;
typedef struct ompi_op_t* MPI_Op;
typedef struct ompi_request_t* MPI_Request;
typedef struct ompi_instance_t* MPI_Session;
typedef struct ompi_win_t* MPI_Win;

typedef struct mca_base_var_enum_t* MPI_T_enum;
typedef struct ompi_mpit_cvar_handle_t* MPI_T_cvar_handle;
typedef struct mca_base_pvar_handle_t* MPI_T_pvar_handle;
typedef struct mca_base_pvar_session_t* MPI_T_pvar_session;
typedef struct MPI_T_event_registration_t* MPI_T_event_registration;
typedef struct MPI_T_event_instance_t* MPI_T_event_instance;

/* A predefined handle is the address of one of these. An executable may hold its own copy, of the size that it
   was linked with, so the sizes are part of the ABI. Weft never looks inside. */
struct MPI_Comm_object { void* unused[512 / sizeof(void*)]; };
struct MPI_Datatype_object { void* unused[512 / sizeof(void*)]; };
struct MPI_Errhandler_object { void* unused[1024 / sizeof(void*)]; };
struct MPI_File_object { void* unused[1536 / sizeof(void*)]; };
struct MPI_Group_object { void* unused[256 / sizeof(void*)]; };
struct MPI_Info_object { void* unused[256 / sizeof(void*)]; };
struct MPI_Message_object { void* unused[256 / sizeof(void*)]; };
struct MPI_Op_object { void* unused[2048 / sizeof(void*)]; };
struct MPI_Request_object { void* unused[256 / sizeof(void*)]; };
struct MPI_Session_object { void* unused[512 / sizeof(void*)]; };
struct MPI_Win_object { void* unused[512 / sizeof(void*)]; };

typedef struct ompi_status_public_t {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int _cancelled;
  size_t _ucount;
} MPI_Status;

typedef struct ompi_f08_status_public_t {
  MPI_Fint MPI_SOURCE;
  MPI_Fint MPI_TAG;
  MPI_Fint MPI_ERROR;
  MPI_Fint internal[3];
} MPI_F08_status;

extern MPI_Fint* MPI_F_STATUS_IGNORE;
extern MPI_Fint* MPI_F_STATUSES_IGNORE;
extern MPI_F08_status* MPI_F08_STATUS_IGNORE;
extern MPI_F08_status* MPI_F08_STATUSES_IGNORE;
